"""Variables, and the layers that own them."""
