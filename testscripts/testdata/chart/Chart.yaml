apiVersion: v2
name: shop
description: A chart that knows nothing of leaderexec
version: 1.0.0
