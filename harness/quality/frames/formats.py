"""The kinds of file that hold frames."""

VIDEOS = {".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".y4m"}
IMAGES = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff"}
PICTURES = VIDEOS | IMAGES
