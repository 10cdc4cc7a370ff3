"""The kinds of file that hold frames."""

VIDEOS = {".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".y4m"}
DEEP_IMAGES = {".png", ".tif", ".tiff"}
"""These may have 16 bits a channel, which Pillow cuts to 8, so FFmpeg reads them."""
IMAGES = {".jpg", ".jpeg", ".gif", ".webp", ".bmp", *DEEP_IMAGES}
PICTURES = VIDEOS | IMAGES
