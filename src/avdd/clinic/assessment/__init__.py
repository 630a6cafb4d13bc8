"""Clinical assessment: from a speaker's recordings to measures, changes and a page."""
