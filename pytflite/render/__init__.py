"""Tables, charts and pages, for the terminal, notebooks and HTML."""
