"""The savings plan: which changes lower a bill, by how much, and what each one needs."""
