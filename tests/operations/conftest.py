from databases import database_url  # noqa: F401
