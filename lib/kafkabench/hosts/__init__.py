"""Machines: the Host that runs commands on one, and the providers that supply them."""
