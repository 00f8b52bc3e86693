"""What using a model in earnest brings: new users and items, exploration, and the cost of serving."""
