"""Machines: the `Host` class that runs commands on one, and the providers that supply them."""
