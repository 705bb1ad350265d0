"""What all routes share: problem documents, body limits, paging and sessions."""
