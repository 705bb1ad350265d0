from sqlalchemy.orm import Session

from stridewatch_service.alerts.models import Alert


def announce(session: Session, alert: Alert) -> None:
    """Called in the transaction in which an alert becomes `open` for the first time, or `fixed`."""
