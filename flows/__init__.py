"""Prefect flows, whose bodies are their steps."""

import walkfold.runtime  # noqa: F401 - it sets what Prefect reads when it is imported
