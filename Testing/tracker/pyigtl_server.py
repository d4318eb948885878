"""`pyigtl_server.py VERSION`: a child process, since pyigtl's server installs signal handlers."""

import sys
import time

import numpy as np
import pyigtl

server = pyigtl.OpenIGTLinkServer(port=0, local_server=True)
print(server.server_address[1], flush=True)
while not server.is_connected():
    time.sleep(0.01)
for frame in range(5):
    server.send_message(pyigtl.StringMessage("not a pose", device_name="Note"), wait=False)
    for sensor in range(1, 7):
        matrix = np.eye(4)
        matrix[:3, 3] = frame, sensor, -30
        message = pyigtl.TransformMessage(matrix, 1000 + frame / 4, f"Sensor{sensor}ToTracker")
        message.header_version = int(sys.argv[1])
        server.send_message(message, wait=False)
sys.stdin.read()
