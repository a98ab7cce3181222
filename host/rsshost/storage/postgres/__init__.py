"""What is particular to PostgreSQL. Only this package imports psycopg, and only a URL leads to it."""
