"""The fleet page: a subscriber with a store, and a web server."""
