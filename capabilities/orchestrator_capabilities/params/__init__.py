"""What happens to a model's params before a capability gets them."""
