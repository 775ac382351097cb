"""MTCNN, tracks and the face store."""
