from plurisk.schemas.kinds import REVIEW
from plurisk_api.collection import collection_router

router = collection_router(REVIEW)
