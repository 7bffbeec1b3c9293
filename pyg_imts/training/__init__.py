"""One Lightning set-up for every network."""
