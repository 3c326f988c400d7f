"""Alembic runs offline: DuckDB reads PostgreSQL's DDL, so no SQLAlchemy driver is needed."""

from alembic import context

context.configure(dialect_name="postgresql", literal_binds=True, transactional_ddl=False)
context.run_migrations()
