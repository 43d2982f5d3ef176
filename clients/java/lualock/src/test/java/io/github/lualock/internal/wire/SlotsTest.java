package io.github.lualock.internal.wire;

import static org.assertj.core.api.Assertions.assertThat;

import io.lettuce.core.cluster.SlotHash;
import java.util.Random;
import org.junit.jupiter.api.Test;

class SlotsTest {
    @Test
    void anyKeyHasTheSlotThatLettuceGivesIt() {
        byte[] alphabet = {'{', '}', 'a', 0, (byte) 0xff};
        Random random = new Random(1);
        for (int i = 0; i < 10_000; i++) {
            byte[] key = new byte[1 + random.nextInt(8)];
            for (int at = 0; at < key.length; at++) {
                key[at] = alphabet[random.nextInt(alphabet.length)];
            }
            assertThat(Slots.of(key)).isEqualTo(SlotHash.getSlot(key));
        }
    }
}
