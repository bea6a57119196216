"""Python itself: names, calls, objects, containers and budgets. It knows nothing of trading."""
