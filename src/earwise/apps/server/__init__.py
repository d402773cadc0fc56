"""The server: HTTP, WebSockets, a web page and Wyoming, over one pool of workers."""
