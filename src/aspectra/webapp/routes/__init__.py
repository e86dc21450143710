"""The JSON routes of the application, which only its own page calls."""
