"""What clouds sell, and its list prices. The facts themselves are the files in data/prices."""
