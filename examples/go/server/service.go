package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"log"
	"math"
	"runtime/debug"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	pb "hermes/gen/hermes/v1"
)

const (
	jsonBytes          = 16 << 20
	longestWaitSeconds = 60
)

// service is hermes.v1.ToolService.
type service struct {
	pb.UnimplementedToolServiceServer
	processID string
	digest    string
	specs     []*pb.Tool
	tools     map[string]tool
	attempts  attempts
	working   sync.RWMutex // each call holds it shared, so that taking it whole waits for them all
}

func newService(tools []tool) (*service, error) {
	s := &service{tools: map[string]tool{}, attempts: attempts{known: map[string]*attempt{}}}
	for _, each := range tools {
		s.tools[each.spec.Name] = each
		s.specs = append(s.specs, each.spec)
	}
	described, err := proto.Marshal(&pb.DescribeResponse{Tools: s.specs})
	if err != nil {
		return nil, err
	}
	digest, id := sha256.Sum256(described), make([]byte, 8)
	if _, err := rand.Read(id); err != nil {
		return nil, err
	}
	s.digest, s.processID = hex.EncodeToString(digest[:]), hex.EncodeToString(id)
	return s, nil
}

func (s *service) Describe(_ context.Context, request *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	reply := &pb.DescribeResponse{ServerName: serverName, ProcessId: s.processID, Digest: s.digest}
	if request.KnownDigest != s.digest {
		reply.Tools = s.specs
	}
	return reply, nil
}

// Invoke never returns a gRPC error, which would leave open whether the tool ran.
func (s *service) Invoke(ctx context.Context, request *pb.InvokeRequest) (*pb.Outcome, error) {
	if request.ProcessId != "" && request.ProcessId != s.processID {
		if count := header(ctx, "x-envoy-attempt-count"); request.Attempt != "" && count != "" && count != "1" {
			return failure(pb.CallStatus_CALL_STATUS_OUTCOME_UNKNOWN, "A proxy sent the call again, so it may have run."), nil
		}
		return failure(pb.CallStatus_CALL_STATUS_UNAVAILABLE, "The tool server has restarted. Nothing ran."), nil
	}
	s.working.RLock()
	defer s.working.RUnlock()
	if request.Attempt == "" {
		return s.run(ctx, request), nil
	}
	return s.attempts.once(request.Attempt, func() *pb.Outcome { return s.run(ctx, request) }), nil
}

func (s *service) Settle(ctx context.Context, request *pb.SettleRequest) (*pb.SettleResponse, error) {
	if request.ProcessId != s.processID {
		return &pb.SettleResponse{Settlement: pb.Settlement_SETTLEMENT_UNKNOWN}, nil
	}
	wait := time.Duration(math.Min(request.WaitSeconds, longestWaitSeconds) * float64(time.Second))
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	return s.attempts.settle(ctx, request.Attempt), nil
}

func (s *service) run(ctx context.Context, request *pb.InvokeRequest) (outcome *pb.Outcome) {
	tool, found := s.tools[request.Tool]
	switch {
	case !found:
		return failure(pb.CallStatus_CALL_STATUS_NOT_FOUND, "The tool server has no such tool.")
	case len(request.ArgumentsJson) > jsonBytes:
		return failure(pb.CallStatus_CALL_STATUS_INVALID_ARGUMENTS, "The arguments are over the limit of 16 MiB.")
	case ctx.Err() != nil:
		return failure(pb.CallStatus_CALL_STATUS_UNAVAILABLE, "The call was given up before it began. Nothing ran.")
	}
	defer func() {
		if cause := recover(); cause != nil {
			log.Printf("%s panicked: %v\n%s", request.Tool, cause, debug.Stack())
			outcome = failure(pb.CallStatus_CALL_STATUS_ERROR, "The tool crashed.")
		}
	}()
	log.Printf("invoke %s, traceparent %.55q", request.Tool, header(ctx, "traceparent"))
	return tool.run(ctx, request)
}

func success(result any) *pb.Outcome {
	text, err := json.Marshal(result)
	if err != nil { // the tool did succeed, and a write that is reported as failed may be repeated
		text = []byte(`{"note": "The call succeeded, but its result has no JSON form."}`)
	}
	return &pb.Outcome{Status: pb.CallStatus_CALL_STATUS_OK, ResultJson: string(text)}
}

func failure(status pb.CallStatus, reason string) *pb.Outcome {
	return &pb.Outcome{Status: status, Error: reason}
}
