"""Projects and tokens."""

from collections.abc import Iterator

from stridewatch.client.transport import Transport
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
