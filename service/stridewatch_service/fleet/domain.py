from stridewatch_service.domain import Domain
from stridewatch_service.fleet import bisection, routes, runner_routes
from stridewatch_service.fleet.upkeep import Upkeep

DOMAIN = Domain([routes.router, runner_routes.router], {bisection.REVIEW: bisection.TASK}, {"fleet": Upkeep()})
