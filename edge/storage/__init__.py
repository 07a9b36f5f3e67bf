"""The state folder and all that is kept in it."""
