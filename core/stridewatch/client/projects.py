"""Projects, their tokens and their exports."""

from collections.abc import Iterator
from http import HTTPStatus

from stridewatch.client.transport import Transport
from stridewatch.schema.archive import Record
from stridewatch.schema.project import IssuedToken, NewProject, NewToken, ProjectChange, ProjectInfo, TokenInfo


class ProjectCalls(Transport):
    def create_project(self, project: NewProject) -> ProjectInfo:
        return self.parse(ProjectInfo, self.send("POST", "/projects", project))

    def projects(self) -> Iterator[ProjectInfo]:
        return self.pages(ProjectInfo, "/projects")

    def project_info(self) -> ProjectInfo:
        return self.parse(ProjectInfo, self.send("GET", self.in_project()))

    def change_project(self, change: ProjectChange) -> ProjectInfo:
        return self.parse(ProjectInfo, self.send("PATCH", self.in_project(), change))

    def create_token(self, token: NewToken) -> IssuedToken:
        return self.parse(IssuedToken, self.send("POST", self.in_project("/tokens"), token))

    def tokens(self) -> Iterator[TokenInfo]:
        return self.pages(TokenInfo, self.in_project("/tokens"))

    def revoke_token(self, token_id: int) -> None:
        self.send("DELETE", self.in_project(f"/tokens/{token_id}"))

    def export_records(self) -> Iterator[Record]:
        return self.pages(Record, self.in_project("/archive"))

    def restore_record(self, record: Record) -> bool:
        """Returns False where it added nothing."""
        response = self.send("POST", self.in_project("/archive"), record, repeatable=True, timeout=300)
        return response.status_code == HTTPStatus.CREATED
