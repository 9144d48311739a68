"""Alembic's entry point. driftgate.store.migrate supplies the connection, inside its own transaction."""

from alembic import context

given = context.config.attributes
context.configure(connection=given["connection"], version_table=given["version_table"], render_as_batch=True)
context.run_migrations()
