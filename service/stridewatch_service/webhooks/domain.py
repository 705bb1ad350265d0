import stridewatch_service.webhooks.models  # noqa: F401  (declares the tables)
from stridewatch_service.domain import Domain

DOMAIN = Domain()
