"""Find the line at which a leak begins, by watching the user's code in both runs."""
