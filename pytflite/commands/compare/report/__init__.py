"""A comparison for people: as text, as a page with charts, and for Model Explorer."""
