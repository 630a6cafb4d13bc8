"""`avdd serve`: remote screening and monitoring in a browser. docs/web.md is its manual."""
