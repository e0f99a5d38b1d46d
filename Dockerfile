# The build context is a directory with a static leaderexec in it, such as bin/.
FROM scratch
COPY leaderexec /leaderexec
USER 65532:65532
ENTRYPOINT ["/leaderexec"]
