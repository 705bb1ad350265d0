from stridewatch_service.domain import Domain
from stridewatch_service.webhooks import routes
from stridewatch_service.webhooks.delivery import DELIVER, delivery_task
from stridewatch_service.webhooks.settings import webhook_settings

DOMAIN = Domain([routes.router], {DELIVER: delivery_task(webhook_settings())})
