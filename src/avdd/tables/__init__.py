"""From a spreadsheet to typed rows, for every table that users give."""
