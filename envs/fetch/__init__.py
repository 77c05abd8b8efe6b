"""The task of `fetch`, its scripted actors, and files of detections."""
