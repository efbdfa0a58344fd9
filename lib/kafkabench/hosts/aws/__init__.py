"""The `aws` provider: EC2 instances that end themselves, and a sweep by tag for what is left."""
