image: 127.0.0.1:5000/shop:nginx
strategy: Recreate
release: first
args: [/usr/sbin/nginx, -e, stderr, -c, /config]
readinessPort: http
