"""What libraries' calls do to facts: one file a library, and no syntax in sight."""
