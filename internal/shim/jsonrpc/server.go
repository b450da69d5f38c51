// Package jsonrpc is the part of JSON-RPC 1.0 that brokers and shims use. It exchanges the same messages as
// net/rpc/jsonrpc, which older shims and brokers use. That package links net/http, and so cannot be part of the
// command line's binary, which runs most shims.
package jsonrpc

import (
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"sync"
)

// NoMethod begins the error with which a server answers a call to a method that it lacks.
const NoMethod = "rpc: can't find method "

type request[Param any] struct {
	Method string   `json:"method"`
	Params [1]Param `json:"params"`
	ID     uint64   `json:"id"`
}

type response[Result any] struct {
	ID     uint64  `json:"id"`
	Result Result  `json:"result"`
	Error  *string `json:"error"`
}

// Services maps each service's name to a value whose methods can be called, if they are exported and have the
// form func(args A, result *R) error.
type Services map[string]any

// Serve answers the calls on conn, each in its own goroutine. When reading fails, it waits for the calls in
// flight and closes conn.
func (s Services) Serve(conn io.ReadWriteCloser) {
	defer conn.Close()
	var calls sync.WaitGroup
	defer calls.Wait()
	var writing sync.Mutex
	for in := json.NewDecoder(conn); ; {
		var r request[json.RawMessage]
		if in.Decode(&r) != nil {
			return
		}
		calls.Go(func() {
			result, err := s.call(r.Method, r.Params[0])
			answer := response[json.RawMessage]{ID: r.ID, Result: result}
			if err != nil {
				answer.Error = new(err.Error())
			}
			writing.Lock()
			defer writing.Unlock()
			_ = json.NewEncoder(conn).Encode(answer) // if the caller has gone, reading fails too
		})
	}
}

func (s Services) call(name string, param json.RawMessage) (json.RawMessage, error) {
	var method reflect.Value
	if service, methodName, _ := strings.Cut(name, "."); s[service] != nil {
		method = reflect.ValueOf(s[service]).MethodByName(methodName)
	}
	if !method.IsValid() || !isCallable(method.Type()) {
		return nil, ServerError(NoMethod + name)
	}
	args, result := reflect.New(method.Type().In(0)), reflect.New(method.Type().In(1).Elem())
	if err := json.Unmarshal(param, args.Interface()); err != nil {
		return nil, err
	}
	// An older broker treats a null result as a broken connection.
	if empty := result.Elem(); empty.Kind() == reflect.Slice {
		empty.Set(reflect.MakeSlice(empty.Type(), 0, 0))
	} else if empty.Kind() == reflect.Map {
		empty.Set(reflect.MakeMap(empty.Type()))
	}
	if err, failed := reflect.TypeAssert[error](method.Call([]reflect.Value{args.Elem(), result})[0]); failed {
		return nil, err
	}
	return json.Marshal(result.Interface())
}

func isCallable(method reflect.Type) bool {
	return method.NumIn() == 2 && method.In(1).Kind() == reflect.Pointer && method.NumOut() == 1 && method.Out(0) == reflect.TypeFor[error]()
}
