"""What the healthy machine looks like, and how that is learned."""
