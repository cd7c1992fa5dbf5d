-- A wrk script that checks every answer. Its argument is a file of strings, each after its length
-- and a newline: a request, the body that it must get, the next request, and so on.

local requests, bodies, turn, threads = {}, {}, 0, {}
wrong = 0

function setup(thread)
   table.insert(threads, thread)
end

function init(args)
   local file = assert(io.open(args[1], "rb"))
   for length in file:lines() do
      table.insert(requests, file:read(tonumber(length)))
      bodies[file:read(tonumber(file:read("*l")))] = true
   end
end

function request()
   turn = turn % #requests + 1
   return requests[turn]
end

-- wrk does not say which request an answer belongs to, so any expected body passes.
function response(status, _, body)
   if status >= 300 or not bodies[body] then
      wrong = wrong + 1
   end
end

function done(summary, latency)
   local errors = summary.errors
   local failed = errors.connect + errors.read + errors.write + errors.timeout
   for _, thread in ipairs(threads) do
      failed = failed + thread:get("wrong")
   end
   print(string.format("%d %d %d", summary.requests, failed, latency:percentile(99)))
end
