"""An evaluation as a terminal table, a spreadsheet and a web page."""
