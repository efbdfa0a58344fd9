"""The `aws` provider: self-terminating EC2 instances, and cleanup of their resources by tag."""
