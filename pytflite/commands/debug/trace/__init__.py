"""Records what every node gave in one invoke, and saves and shows that record."""
