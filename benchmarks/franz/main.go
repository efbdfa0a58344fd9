// A franz-go producer for peers.py. It prints what was acknowledged, and the p99 from send to ack.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	brokers := flag.String("brokers", "", "the bootstrap server")
	topic := flag.String("topic", "", "the topic")
	records := flag.Int("records", 0, "how many to send")
	size := flag.Int("size", 100, "the bytes of each")
	batch := flag.Int("batch", 65536, "the bytes of a batch")
	rate := flag.Float64("rate", 0, "records a second; only then is latency taken")
	flag.Parse()

	client, err := kgo.NewClient(
		kgo.SeedBrokers(*brokers),
		kgo.DefaultProduceTopic(*topic),
		kgo.RequiredAcks(kgo.LeaderAck()),
		kgo.DisableIdempotentWrite(),
		kgo.MaxProduceRequestsInflightPerBroker(5),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(int32(*batch)),
		kgo.ProducerLinger(5*time.Millisecond),
	)
	if err != nil {
		log.Fatal(err)
	}
	value := make([]byte, *size)
	rand.Read(value)

	// The client calls these one at a time.
	acknowledged := 0
	count := func(_ *kgo.Record, err error) {
		if err != nil {
			log.Fatal(err)
		}
		acknowledged++
	}
	var latencies []time.Duration
	ctx, start := context.Background(), time.Now()
	for sent := range *records {
		promise := count
		if *rate > 0 {
			time.Sleep(time.Until(start.Add(time.Duration(float64(sent) / *rate * 1e9))))
			from := time.Now()
			promise = func(record *kgo.Record, err error) {
				latencies = append(latencies, time.Since(from))
				count(record, err)
			}
		}
		client.Produce(ctx, kgo.SliceRecord(value), promise)
	}
	if err := client.Flush(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("records=%d seconds=%f", acknowledged, time.Since(start).Seconds())
	if len(latencies) > 0 {
		slices.Sort(latencies)
		fmt.Printf(" p99_ms=%f", latencies[len(latencies)*99/100].Seconds()*1000)
	}
	fmt.Println()
}
