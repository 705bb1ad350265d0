from stridewatch_service.domain import Domain

DOMAIN = Domain()
