from fastapi import APIRouter

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def health() -> dict[str, str]:
    """The process is up. It says nothing of the database."""
    return {"status": "ok"}
