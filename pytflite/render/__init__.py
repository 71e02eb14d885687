"""What people see: tables, charts and pages, for the terminal, notebooks and HTML files.

A command describes its result as a `report.Report`, a series of lines and tables. `terminal` prints
it, or gives it as plain text. `page` and `notebook` show the same tables as HTML, and `chart` draws
SVG. Each of them makes a model's names safe for its medium, so a command never escapes anything.
Only `terminal`, `columns` and `progress` import rich.
"""
