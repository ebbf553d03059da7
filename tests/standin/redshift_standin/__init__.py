"""A strict stand-in for Amazon Redshift, in front of a real PostgreSQL."""
