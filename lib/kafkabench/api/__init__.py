"""What notebooks and programs hold: thin classes over the packages below."""
