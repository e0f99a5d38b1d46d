package notify

import (
	"os"

	"leaderexec/internal/printable"
	"leaderexec/supervisor"
)

// terminationLog is the file that the kubelet gives each container, and shows in the pod's status.
const terminationLog = "/dev/termination-log"

// WriteTerminationLog records why the process's last term failed, unless the job has said so itself.
// Outside a pod there is no such file, and it does nothing.
func WriteTerminationLog(result supervisor.Result) {
	if !result.Faulty {
		return
	}
	file, err := os.OpenFile(terminationLog, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() == 0 {
		// The log has the cause too, so a failure here loses nothing.
		_, _ = file.WriteString(printable.Escape("leaderexec: "+string(result.Reason)+": "+result.Explain()) + "\n")
	}
}
