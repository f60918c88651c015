"""The peer: OpenCV's Hough circles behind FastAPI, at its best settings for real photos."""

import cv2
import numpy as np
from fastapi import FastAPI, Response, UploadFile

SIDE, RADIUS_PX = 512, 16
CORNERS = np.exp(2j * np.pi * np.arange(64) / 64)
cv2.setNumThreads(1)
app = FastAPI()


def find(upload, radius):
    """Told the coins' `radius`, it looks closely enough to find small ones, and for no others."""
    photo = cv2.imdecode(np.frombuffer(upload.file.read(), np.uint8), cv2.IMREAD_COLOR)
    zoom = RADIUS_PX / radius if radius else SIDE / max(photo.shape[:2])
    radii = (RADIUS_PX - 4, RADIUS_PX + 4) if radius else (SIDE // 80, SIDE // 2)
    how = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    small = cv2.resize(cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY), None, None, zoom, zoom, how)
    found = cv2.HoughCircles(
        cv2.GaussianBlur(small, (3, 3), 0),
        cv2.HOUGH_GRADIENT_ALT,
        1.5,
        10,
        None,
        60,
        0.9,
        *radii,
    )
    outermost = []
    for x, y, size in sorted(found[0].tolist() if found is not None else [], key=lambda c: -c[2]):
        if radius or not any(abs(complex(x, y) - centre) <= reach for centre, reach in outermost):
            outermost.append((complex(x, y), size))
    rings = [(centre + 0.5 + 0.5j + size * CORNERS) / zoom for centre, size in outermost]
    return photo.shape[:2], [np.column_stack([ring.real, ring.imag]) for ring in rings]


@app.get("/health/ready")
def ready() -> str:
    return "ok"


@app.post("/v1/coins")
def coins(image: UploadFile, radius: float = 0) -> dict:
    _, rings = find(image, radius)
    return {"count": len(rings), "coins": [{"outline": ring.tolist()} for ring in rings]}


@app.post("/v1/mask")
def mask(image: UploadFile, radius: float = 0) -> Response:
    shape, rings = find(image, radius)
    corners = [np.rint(ring).astype(np.int32) for ring in rings]
    painted = cv2.fillPoly(np.zeros(shape, np.uint8), corners, 1)
    cv2.polylines(painted, corners, True, 2, max(2, max(shape) // 300))
    png = cv2.imencode(".png", painted)[1].tobytes()
    return Response(png, media_type="image/png", headers={"X-Coin-Count": str(len(rings))})
