"""The peer: OpenCV's Hough circles behind FastAPI, at its best settings for real photos."""

import cv2
import numpy as np
from fastapi import FastAPI, Response, UploadFile

SIDE = 512
CORNERS = np.exp(2j * np.pi * np.arange(64) / 64)
cv2.setNumThreads(1)
app = FastAPI()


def find(upload):
    photo = cv2.imdecode(np.frombuffer(upload.file.read(), np.uint8), cv2.IMREAD_COLOR)
    zoom = SIDE / max(photo.shape[:2])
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
        SIDE // 80,
        SIDE // 2,
    )
    outermost = []
    for x, y, radius in sorted(found[0].tolist() if found is not None else [], key=lambda c: -c[2]):
        if not any(abs(complex(x, y) - centre) <= reach for centre, reach in outermost):
            outermost.append((complex(x, y), radius))
    rings = [(centre + 0.5 + 0.5j + radius * CORNERS) / zoom for centre, radius in outermost]
    return photo.shape[:2], [np.column_stack([ring.real, ring.imag]) for ring in rings]


@app.get("/health/ready")
def ready() -> str:
    return "ok"


@app.post("/v1/coins")
def coins(image: UploadFile) -> dict:
    _, rings = find(image)
    return {"count": len(rings), "coins": [{"outline": ring.tolist()} for ring in rings]}


@app.post("/v1/mask")
def mask(image: UploadFile) -> Response:
    shape, rings = find(image)
    corners = [np.rint(ring).astype(np.int32) for ring in rings]
    painted = cv2.fillPoly(np.zeros(shape, np.uint8), corners, 1)
    cv2.polylines(painted, corners, True, 2, max(2, max(shape) // 300))
    return Response(cv2.imencode(".png", painted)[1].tobytes(), media_type="image/png")
